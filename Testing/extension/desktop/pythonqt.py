"""Real Qt objects behind the rules of PythonQt, which is how Slicer shows Qt to Python.

A property hides its getter, only listed members exist, and no attribute can be added. PythonQt only prints an
exception in a slot; here it is kept in SLOT_ERRORS, and the test fails.
"""

import enum
import inspect
import types

from PySide6 import QtCore, QtGui, QtWidgets

from desktop import api

SLOT_ERRORS = []
_CONNECTIONS = {}
_DRAWING = QtGui.QPainter | QtGui.QPixmap | QtGui.QFont


def unwrap(value):
    return value._object if isinstance(value, Proxy) else value


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    wrapped = isinstance(value, QtCore.QObject | QtWidgets.QListWidgetItem | QtCore.QUrl | _DRAWING)
    return Proxy(value) if wrapped else value


def _class_name(kind):
    return next(base.__name__ for base in kind.__mro__ if api.has_class(base.__name__))


def _forward(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


class Proxy:
    def __init__(self, target):
        self.__dict__.update(_object=target, _class=_class_name(type(target)))

    def __eq__(self, other):
        return self._object is unwrap(other)

    def __hash__(self):
        return id(self._object)

    def _is_qt_property(self, name):
        return self._object.metaObject().indexOfProperty(name) >= 0 and name not in vars(self._object)

    def __getattr__(self, name):
        name = "objectName" if name == "name" else name
        if name in api.members(self._class, "properties"):
            return wrap(self._object.property(name) if self._is_qt_property(name) else getattr(self._object, name))
        if name not in api.members(self._class, "calls"):
            raise AttributeError(f"{self._class} has no attribute named '{name}'")
        return _forward(getattr(self._object, name))

    def __setattr__(self, name, value):
        if name not in api.members(self._class, "writable"):
            raise AttributeError(f"'{name}' is not a writable property of {self._class}")
        if not self._is_qt_property(name):
            setattr(self._object, name, value)
        elif not self._object.setProperty(name, unwrap(value)):
            raise ValueError(f"{self._class}.{name} does not take {value!r}")

    def connect(self, signature, function):
        if signature not in api.members(self._class, "signals"):
            raise AttributeError(f"{self._class} has no signal {signature}")
        count = len(inspect.signature(function).parameters)

        def slot(*arguments):
            try:
                function(*map(wrap, arguments[:count]))
            except Exception as error:
                SLOT_ERRORS.append(error)

        _CONNECTIONS[self, signature, function] = slot
        getattr(self._object, signature.split("(")[0]).connect(slot)

    def disconnect(self, signature, function):
        getattr(self._object, signature.split("(")[0]).disconnect(_CONNECTIONS.pop((self, signature, function)))


class ClassProxy:
    def __init__(self, kind):
        self._kind = kind

    def __or__(self, other):
        raise TypeError("PythonQt's classes cannot be joined with |; quote the annotation")

    def __call__(self, *arguments):
        made = self._kind(*map(unwrap, arguments))
        _CONNECTIONS[id(made)] = made  # PythonQt keeps an object while its proxy's slots may be called
        return wrap(made)

    def __getattr__(self, name):
        if name in api.members(self._kind.__name__, "enums"):
            enums = (kind for kind in vars(self._kind).values() if isinstance(kind, enum.EnumType))
            return next((kind[name] for kind in enums if name in kind.__members__), None) or getattr(self._kind, name)
        if name in api.members(self._kind.__name__, "calls"):
            return _forward(getattr(self._kind, name))
        raise AttributeError(f"{self._kind.__name__} has no attribute named '{name}'")


def module(name, *sources):
    """A module such as `qt` that offers the classes of its sources, as far as Slicer has them."""

    def look_up(class_name):
        for source in sources:
            if not class_name.startswith("__") and api.has_class(class_name) and hasattr(source, class_name):
                return ClassProxy(getattr(source, class_name))
        raise AttributeError(f"module '{name}' has no attribute '{class_name}'")

    made = types.ModuleType(name)
    made.__getattr__ = look_up
    return made


def qt_module():
    return module("qt", QtCore, QtGui, QtWidgets)
