# RTMDet-R-tiny, from MMRotate. It starts at random, and so takes a higher rate for longer.
_base_ = ['../_base_/recipe_baseline.py', '../_base_/runtime.py']

classes = ['rsj']  # training takes the classes from the data
model = dict(type='RTMDetRBaseline', head=dict(num_classes=len(classes), coder=dict(type='OrientedCoder')))
epochs = 150
paper_recipe = dict(lr=0.002, backbone_rate=1.0)
