"""From boxes to plants on the ground: the camera, travel and tracking. Never imports torch."""
