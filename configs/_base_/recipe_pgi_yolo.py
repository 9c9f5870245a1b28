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

# Where there are two values, the second goes with the small-data recipe.
multi_scale = dict(paper=[0.8, 1.0, 1.15, 1.25], small_data=[1.0])  # of img_size: 512, 640, 736 and 800
augmentation = [
    dict(
        type='MosaicWarp',
        scale=dict(paper=0.5, small_data=0.35),
        shift=0.1,
        degrees=dict(paper=15.0, small_data=5.0),
        flip_horizontal=0.5,
        flip_vertical=dict(paper=0.5, small_data=0.0),
    ),
    dict(type='ColourJitter', hue=0.015, saturation=dict(paper=0.7, small_data=0.4), value=0.4),
]
