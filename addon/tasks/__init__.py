"""The work behind the operators. A long-running task is a generator of steps, which `runtime.scheduler` runs."""
