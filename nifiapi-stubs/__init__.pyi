"""Type hints for `nifiapi`. Unlike a package of that name, they can't shadow NiFi's own."""
