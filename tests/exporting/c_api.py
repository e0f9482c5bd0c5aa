"""Runs a SavedModel the way TensorFlow Serving does: in C++, without XLA.

    python -I c_api.py FOLDER JOBS.json INPUTS.npz OUTPUTS.npz

A job is a pair of dicts, of inputs and outputs. They map a key in the arrays'
file to a tensor of the graph. An input key may name an earlier output. Each
job's error, or "", is printed as JSON.
"""

import ctypes
import importlib.util
import json
import sys
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

TYPES = {"float32": 1, "int32": 3, "int64": 9}
STRING, STRING_BYTES = 7, 24

home = importlib.util.find_spec("tensorflow").submodule_search_locations[0]
ctypes.CDLL(f"{home}/libtensorflow_framework.so.2", ctypes.RTLD_GLOBAL)
library = ctypes.CDLL(f"{home}/libtensorflow_cc.so.2", ctypes.RTLD_GLOBAL)
library._ZN10tensorflow21DisableXlaCompilationEv()


class Pointer(c_void_p):
    """As a subclass, it is not turned into a plain integer."""


class Output(ctypes.Structure):
    _fields_ = [("operation", c_void_p), ("index", c_int)]


def call(name, *arguments, gives=Pointer):
    function = getattr(library, f"TF_{name}")
    function.restype = gives
    return function(*arguments)


def ends(graph, names):
    pairs = [name.split(":") for name in names]
    return (Output * len(pairs))(
        *[
            (call("GraphOperationByName", graph, op.encode()).value, int(index))
            for op, index in pairs
        ]
    )


def to_tensor(array):
    shape, size = (c_int64 * array.ndim)(*array.shape), c_size_t(array.nbytes)
    kind = TYPES[array.dtype.name]
    tensor = call("AllocateTensor", kind, shape, array.ndim, size)
    ctypes.memmove(call("TensorData", tensor), array.tobytes(), array.nbytes)
    return tensor


def to_array(tensor):
    axes = range(call("NumDims", tensor, gives=c_int))
    shape = [call("Dim", tensor, axis, gives=c_int64) for axis in axes]
    data = call("TensorData", tensor).value
    size = call("TensorByteSize", tensor, gives=c_size_t)
    kind = call("TensorType", tensor, gives=c_int)
    if kind != STRING:
        name = {number: name for name, number in TYPES.items()}[kind]
        return np.frombuffer(ctypes.string_at(data, size), name).reshape(shape)
    texts = [
        ctypes.string_at(
            call("StringGetDataPointer", Pointer(at)),
            call("StringGetSize", Pointer(at), gives=c_size_t),
        ).decode()
        for at in range(data, data + size, STRING_BYTES)
    ]
    return np.reshape(texts, shape)


def main(folder, jobs, source, target):
    status, graph = call("NewStatus"), call("NewGraph")
    session = call(
        "LoadSessionFromSavedModel",
        *(call("NewSessionOptions"), None, folder.encode()),
        *((c_char_p * 1)(b"serve"), 1, graph, None, status),
    )
    assert session, call("Message", status, gives=c_char_p)
    arrays, errors = dict(np.load(source)), []
    with open(jobs) as file:  # noqa: PTH123
        jobs = json.load(file)
    for inputs, outputs in jobs:
        given = [to_tensor(arrays[key]) for key in inputs]
        results = (Pointer * len(outputs))()
        call(
            "SessionRun",
            *(session, None, ends(graph, inputs.values())),
            *((Pointer * len(given))(*given), len(given)),
            *(ends(graph, outputs.values()), results, len(results)),
            *(None, 0, None, status),
        )
        errors.append(call("Message", status, gives=c_char_p).decode())
        if not errors[-1]:
            arrays.update(zip(outputs, map(to_array, results), strict=True))
    np.savez(target, **arrays)
    assert not {"keras_gnl", "keras", "tensorflow"} & set(sys.modules)
    print(json.dumps(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
