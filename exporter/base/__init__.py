"""Files, options and progress, which every other part uses."""
