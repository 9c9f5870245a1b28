Collections:
- Name: PGi-YOLO
  README: projects/pgi_yolo/README.md
- Name: YOLOv11-MPD
  README: projects/mpd/README.md
- Name: Edge
  README: docs/zoo.md
Models:
- Name: pgi-yolo_hit-uav
  In Collection: PGi-YOLO
  Config: configs/pgi_yolo_obb.py
  README: zoo/pgi-yolo_hit-uav.md
  Weights: zoo/pgi-yolo_hit-uav.safetensors
  Metadata:
    Training Data: hit-uav
    Epochs: 16
    SHA256: 2778f3d592790b2a62a8b300e41328667422752cbbb15cecf61c6e11d1d069ec
  Results:
  - Task: Oriented Object Detection
    Dataset: hit-uav, validation split
    Metrics:
      mAP50: 72.1
      mAP50-95: 31.7
- Name: edge-obb_hit-uav
  In Collection: Edge
  Config: configs/edge/edge_obb.py
  README: zoo/edge-obb_hit-uav.md
  Weights: zoo/edge-obb_hit-uav.safetensors
  Metadata:
    Training Data: hit-uav
    Epochs: 20
    SHA256: 164089320324a0d4a61607733e314d24c6aae3ace44d06b99435f236385e38b2
  Results:
  - Task: Oriented Object Detection
    Dataset: hit-uav, validation split
    Metrics:
      mAP50: 70.1
      mAP50-95: 29.9
- Name: mpd_maize-leaf
  In Collection: YOLOv11-MPD
  Config: configs/yolov11_mpd.py
  README: zoo/mpd_maize-leaf.md
  Weights: zoo/mpd_maize-leaf.safetensors
  Metadata:
    Training Data: maize-leaf
    Epochs: 40
    SHA256: aaa1ca51fef3e5cb3d5885bae1f14f759137e01088104793130fab075cdc412d
  Results:
  - Task: Object Detection
    Dataset: maize-leaf, validation split
    Metrics:
      mAP50: 62.4
      mAP50-95: 42.1
- Name: edge_maize-leaf
  In Collection: Edge
  Config: configs/edge/edge.py
  README: zoo/edge_maize-leaf.md
  Weights: zoo/edge_maize-leaf.safetensors
  Metadata:
    Training Data: maize-leaf
    Epochs: 50
    SHA256: 50a182d232ca02b9d043ba61df8e095736d3ef9b6ad07cbb80e1f236bf64a2ec
  Results:
  - Task: Object Detection
    Dataset: maize-leaf, validation split
    Metrics:
      mAP50: 60.9
      mAP50-95: 41.3
- Name: edge_soy-rows
  In Collection: Edge
  Config: configs/edge/edge.py
  README: zoo/edge_soy-rows.md
  Weights: zoo/edge_soy-rows.safetensors
  Metadata:
    Training Data: soy-rows
    Epochs: 50
    SHA256: 9fb2ccd8fde0eef6c34ac06bc6eb49d7adc10a5de9ddc4d7264c57e9b3218a08
  Results:
  - Task: Object Detection
    Dataset: soy-rows, validation split
    Metrics:
      mAP50: 89.0
      mAP50-95: 59.6
- Name: pgi-yolo_synthetic-rows
  In Collection: PGi-YOLO
  Config: configs/pgi_yolo_obb.py
  README: zoo/pgi-yolo_synthetic-rows.md
  Weights: zoo/pgi-yolo_synthetic-rows.safetensors
  Metadata:
    Training Data: synthetic-rows
    Epochs: 30
    SHA256: eab3b5cba3e129db948e0586ff72e263f843953c7e21f55d676ad3ee0a99dac3
  Results:
  - Task: Oriented Object Detection
    Dataset: synthetic-rows, test split
    Metrics:
      mAP50: 100.0
      mAP50-95: 98.8
