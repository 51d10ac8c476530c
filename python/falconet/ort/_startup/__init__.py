"""A folder that `install` puts on the path, which spawned processes inherit."""
