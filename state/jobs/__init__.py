"""Work that outlives a request. Workers lease it, so a crash loses none."""
