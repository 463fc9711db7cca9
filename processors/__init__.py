"""NiFi looks inside a folder of its extensions directory only if that is a package."""
