"""What JupyterLab can ask of the kernel. The operation `module.function` takes a `bridge.Call` and returns JSON."""
