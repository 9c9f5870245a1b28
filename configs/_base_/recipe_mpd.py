# The YOLOv11-MPD paper's training recipe, with YOLO11's defaults where the paper is silent.
# Where there are two values, the second goes with the small-data recipe.
epochs = 200
batch_size = dict(paper=32, small_data=8)
seed = 0
paper_recipe = dict(
    optimizer='SGD',
    lr=0.01,
    momentum=0.937,
    weight_decay=0.0005,
    schedule='linear',
    nominal_batch=64,
    warmup_epochs=3,
    mosaic_off_epochs=10,
)

multi_scale = [1.0]
augmentation = [
    dict(
        type='MosaicWarp',
        scale=0.5,
        shift=0.1,
        degrees=0.0,
        flip_horizontal=0.5,
        flip_vertical=dict(paper=0.0, small_data=0.5),
    ),
    dict(type='ColourJitter', hue=0.015, saturation=dict(paper=0.7, small_data=0.4), value=0.4),
]
