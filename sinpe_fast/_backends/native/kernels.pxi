include "common.pxi"
include "encode.pxi"
include "apply.pxi"
