"""An outcome's mean on a target, and why it differs from the source's."""
