"""All that opframe knows about each array library, behind its `ArrayLibrary`.

A library is imported when one of its arrays is first seen, never before.
"""
