# The PGi-YOLO paper's training recipe, with YOLO11's defaults where the paper is silent.
epochs = 150
batch_size = 4
seed = 42
paper_recipe = dict(
    optimizer='SGD',
    lr=0.01,
    momentum=0.95,
    weight_decay=0.001,
    schedule='cosine',
    nominal_batch=64,
    warmup_epochs=3,
    mosaic_off_epochs=10,
)

multi_scale = [0.8, 1.0, 1.15, 1.25]  # of img_size: 512, 640, 736 and 800
augmentation = [
    dict(type='MosaicWarp', scale=0.5, shift=0.1, degrees=15.0, flip_horizontal=0.5, flip_vertical=0.5),
    dict(type='ColourJitter', hue=0.015, saturation=0.7, value=0.4),
]
