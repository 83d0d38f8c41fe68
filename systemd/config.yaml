# `taintd config default` prints every key. Edits apply without a restart.
apiVersion: taintd.io/v1
# observe reports what it finds, and adds no taint.
mode: enforce
