"""The part of the runtime that needs PyTorch: saving and loading networks, tracing them, and running them on a GPU."""

from alula.core.extras import require_train_extra

require_train_extra("Opening a model in PyTorch")
