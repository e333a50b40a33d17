"""The public functions: the only layer that knows both the compiler and the runtime."""
