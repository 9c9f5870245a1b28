Collections:
- Name: PGi-YOLO
  README: projects/pgi_yolo/README.md
- Name: YOLOv11-MPD
  README: projects/mpd/README.md
- Name: Edge
  README: docs/zoo.md
Models:
- Name: mpd_maize-leaf
  In Collection: YOLOv11-MPD
  Config: configs/yolov11_mpd.py
  README: zoo/mpd_maize-leaf.md
  Weights: zoo/mpd_maize-leaf.safetensors
  Metadata:
    Training Data: maize-leaf
    Epochs: 62
    SHA256: 2cbd8160fbe6940aa5613fb4b892eedc7675ed4b0f79731465b6873efe7d9993
  Results:
  - Task: Object Detection
    Dataset: maize-leaf, validation split
    Metrics:
      mAP50: 67.1
      mAP50-95: 42.1
- Name: pgi-yolo_synthetic-rows
  In Collection: PGi-YOLO
  Config: configs/pgi_yolo_obb.py
  README: zoo/pgi-yolo_synthetic-rows.md
  Weights: zoo/pgi-yolo_synthetic-rows.safetensors
  Metadata:
    Training Data: synthetic-rows
    Epochs: 30
    SHA256: d3c582e37cabd64fd4304cc29ca29b322b7176ea8e11fa9c7bcdee4286d81a0e
  Results:
  - Task: Oriented Object Detection
    Dataset: synthetic-rows, test split
    Metrics:
      mAP50: 100.0
      mAP50-95: 96.9
