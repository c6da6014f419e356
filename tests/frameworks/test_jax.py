"""Kernels called on JAX's arrays."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from device_arrays import ROCM, Managed, Marker, capsule_pointer
from gpu_stand_in import register
from numpy.testing import assert_array_equal


@pytest.fixture(params=["cpu", "gpu"])
def device(request, monkeypatch):
    kind = type(jnp.zeros(1))
    export = kind.__dlpack__

    def relabelled(array, *, stream, max_version):
        with monkeypatch.context() as plain:
            plain.setattr(kind, "__dlpack_device__", lambda _: (1, 0))
            capsule = export(array)
        tensor = Managed.from_address(capsule_pointer(capsule, b"dltensor")).tensor
        tensor.device = (ROCM, 0)
        register(array, tensor.data, array.nbytes)
        return capsule

    if request.param == "gpu":
        monkeypatch.setattr(kind, "__dlpack__", relabelled)
        monkeypatch.setattr(kind, "__dlpack_device__", lambda _: (ROCM, 0))
    return request.param


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_jax_arrays_go_in_and_jax_takes_the_result(lib, device, dtype):
    x, w = jnp.arange(48, dtype=dtype).reshape(2, 3, 8), jnp.arange(8, dtype=dtype) % 3
    y = lib.scale(x, w, by=2)
    assert isinstance(y, np.ndarray) == (device == "cpu")
    assert_array_equal(jnp.asarray(np.asarray(y)), x * w * 2, strict=True)


def test_an_array_is_never_overwritten(lib, device):
    x = jnp.ones(8)
    with pytest.raises(ValueError, match="scale: y is immutable"):
        lib.scale(x, x, by=2, y=x)
    assert_array_equal(x, np.ones(8))


def test_the_kernel_has_finished_and_its_inputs_can_be_donated(lib, device):
    x, before_the_kernel = jnp.ones(8) + 1, Marker(0)
    y = lib.scale(x, x, by=2)
    assert before_the_kernel.has_been_awaited()
    address = x.unsafe_buffer_pointer()
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(x).unsafe_buffer_pointer() == address
    assert x.is_deleted()
    assert_array_equal(y, np.full(8, 8))


def test_a_traced_array_is_refused(lib):
    with pytest.raises((TypeError, ValueError), match="scale: x "):
        jax.jit(lambda x: lib.scale(x, x, by=2))(jnp.ones(8))
