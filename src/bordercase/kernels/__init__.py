"""Compiled distances, top two classes and nearest cases."""
