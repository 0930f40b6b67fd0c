"""What runs inside IPython: the magics, the widget and the bridge to JupyterLab."""
