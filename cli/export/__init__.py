"""`podfit export`: sizes as Kustomize patches, or written into a repository."""
