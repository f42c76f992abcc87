"""What suits the device that JAX runs on."""

import jax


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"
