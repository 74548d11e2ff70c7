"""Interfaces and plain data that every other part of mibench builds on."""
