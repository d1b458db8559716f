"""Readers of the formats that are not long tables. Each gives `Spots`."""
