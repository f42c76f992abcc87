"""Log-likelihoods of a decoder's outputs, one value a row."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fairjax.errors import InputError
from fairjax.losses.shapes import broadcast_like, check_alike, log_softmax_down, sum_down, sum_per_row


@jax.jit
def categorical_log_likelihood(logits: Float[Array, "n c"], one_hot: Float[Array, "n c"]) -> Float[Array, " n"]:
    """The log of softmax(logits) at each row's class."""
    check_alike(logits=logits, one_hot=one_hot)
    if logits.ndim != 2:
        raise InputError(f"logits must have shape (rows, classes), but it is {logits.shape}")
    return sum_down(jnp.where(one_hot.T != 0, one_hot.T * log_softmax_down(logits.T), 0))


@jax.jit
def bernoulli_log_likelihood(logits: Float[Array, "n ..."], values: Float[Array, "n ..."]) -> Float[Array, " n"]:
    """Independent Bernoulli variables with means sigmoid(logits). Values lie in [0, 1], as pixels do."""
    check_alike(logits=logits, values=values)
    if logits.shape[1:] == (1,):  # a CPU reduces very slowly when the last axis has length one
        logits, values = logits[:, 0], values[:, 0]
    return sum_per_row(values * logits - jax.nn.softplus(logits))


@jax.jit
def gaussian_log_likelihood(
    mean: Float[Array, "n d"], log_var: Float[Array, "..."], values: Float[Array, "n d"]
) -> Float[Array, " n"]:
    """Independent normal variables; `log_var` broadcasts to the shape of `mean`."""
    check_alike(mean=mean, values=values)
    precision = broadcast_like("log_var", jnp.exp(-log_var), mean)
    constant = jnp.broadcast_to(log_var + np.log(2 * np.pi).item(), mean.shape)
    return -0.5 * sum_per_row((values - mean) ** 2 * precision + constant)


@partial(jax.jit, static_argnames="levels")
def table_log_likelihood(
    outputs: Float[Array, "n k"], log_var: Float[Array, "..."], x: Float[Array, "n m"], levels: tuple[int, ...]
) -> Float[Array, " n"]:
    """A product over the columns of `x`: Gaussian where `levels` is 0, and categorical over that many codes elsewhere.

    `outputs` holds the means of the numeric columns first, then each categorical column's logits in turn. `log_var` has
    one entry for each numeric column, or one for all. An unseen category, coded −1, adds nothing.
    """
    numbers = np.flatnonzero(np.array(levels) == 0)
    width = len(numbers) + sum(levels)
    if x.shape[1:] != (len(levels),) or outputs.shape != (len(x), width):
        raise InputError(
            f"these levels need x of shape (n, {len(levels)}) and outputs of shape (n, {width}), "
            f"but they have {x.shape} and {outputs.shape}"
        )
    # One split, whose gradient is one concatenation; slices would each pad theirs to the full width.
    means, *logits = jax.lax.split(outputs.T, (len(numbers), *filter(None, levels)))
    total = gaussian_log_likelihood(means.T, log_var, x[:, numbers]) if len(numbers) else jnp.zeros(len(x))
    return sum(map(_log_softmax_at, logits, x.T[np.flatnonzero(levels)]), total)


def _log_softmax_at(logits: Float[Array, "c n"], codes: Float[Array, " n"]) -> Float[Array, " n"]:
    # Classes come first so that each reduction runs along whole rows of memory.
    chosen = jnp.arange(len(logits))[:, None] == codes[None, :]
    return jnp.where(codes >= 0, jnp.sum(logits * chosen, axis=0) - jax.nn.logsumexp(logits, axis=0), 0)
