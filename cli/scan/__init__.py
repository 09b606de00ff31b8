"""`podfit scan`: what there is to gain, from a kubeconfig alone."""
