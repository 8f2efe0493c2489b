//go:build repmovs && amd64 && go1.24

package permadiff_test

import _ "unsafe" // for go:linkname

// On recent Intel processors, Go copies large blocks with REP MOVS and overwrites a register
// that wazero before 1.9.0 relied on. This makes any x86-64 machine take that path:
//
//	go test -tags repmovs -ldflags=-checklinkname=0 .
//
//go:linkname memmoveBits runtime.memmoveBits
var memmoveBits uint8

func init() {
	const repmovsPreferred = 1 << 1
	memmoveBits |= repmovsPreferred
}
