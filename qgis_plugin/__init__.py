"""The QGIS client of ChangeCap. It imports nothing heavy: the engine is a child process."""


def classFactory(iface: object) -> object:
    from .plugin import ChangeCapPlugin

    return ChangeCapPlugin()
