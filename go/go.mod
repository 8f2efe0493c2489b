module github.com/permadiff/permadiff/go

go 1.22.0

// Earlier releases corrupt the engine's memory on recent Intel processors: see repmovs_test.go.
require github.com/tetratelabs/wazero v1.9.0

require github.com/hashicorp/golang-lru/v2 v2.0.7
