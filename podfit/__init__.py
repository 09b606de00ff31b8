"""The library below the workflows, activities and workers."""
