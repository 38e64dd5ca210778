"""What stands between pytest and the engine: options, hooks, the recorder and the launch."""
