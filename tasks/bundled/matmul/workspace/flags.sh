# The compiler's flags. The build reads this file, and passes $CFLAGS to cc.
LEVEL="-O1"  # tune: "-O1" | "-O2" | "-O3"
TARGET="-mtune=generic"  # tune: "-mtune=generic" | "-march=native"
CFLAGS="$LEVEL $TARGET"
