"""Methods swept over problems and seeds, and ranked. Internal, apart from `fdiv.compare`."""
