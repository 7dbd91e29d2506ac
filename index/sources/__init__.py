"""Where entries come from: files, and the databases that are downloaded."""
