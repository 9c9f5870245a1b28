# For other libraries' detectors: YOLO's augmentation, and AdamW with a gentler rate for an ImageNet backbone.
_base_ = ['recipe_mpd.py']

epochs = 72
batch_size = 8
paper_recipe = dict(optimizer='AdamW', lr=0.0004, momentum=0.9, weight_decay=0.05, nominal_batch=8, backbone_rate=0.25)
