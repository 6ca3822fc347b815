"""The models that Keras ships, under the names and parameters of their specs."""

from keras import applications, initializers


def _untrained(application, size, num_classes, **more):
    top = {"classes": num_classes} if num_classes else {"include_top": False}
    return application(weights=None, input_shape=(size, size, 3), **top, **more)


def resnet50(size=224, depths=(3, 4, 6, 3), num_classes=1000):
    family = {
        (3, 4, 6, 3): applications.ResNet50,
        (3, 4, 23, 3): applications.ResNet101,
    }
    return _untrained(family[depths], size, num_classes)


def mobilenet_v2(size=224, width=1.0, num_classes=1000):
    return _untrained(applications.MobileNetV2, size, num_classes, alpha=width)


def efficientnet_b0(size=224, width=1.0, depth=1.0, dropout=0.2, num_classes=1000):
    family = {
        (1.0, 1.0, 0.2): applications.EfficientNetB0,
        (1.1, 1.2, 0.3): applications.EfficientNetB2,
    }
    model = _untrained(family[width, depth, dropout], size, num_classes)
    # The spec starts from Keras' default initializers, and the application from others.
    for layer in model.layers:
        for key in vars(layer).keys() & {"kernel_initializer", "depthwise_initializer"}:
            setattr(layer, key, initializers.GlorotUniform())
    return model


def densenet121(size=224, depths=(6, 12, 24, 16), num_classes=1000):
    family = {
        (6, 12, 24, 16): applications.DenseNet121,
        (6, 12, 32, 32): applications.DenseNet169,
    }
    return _untrained(family[depths], size, num_classes)
