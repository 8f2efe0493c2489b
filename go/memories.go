package permadiff

import (
	"bytes"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Nothing tells a Comparer that an object was deleted, so memories age out. A lost one costs a
// dry run or a read.
const rememberedObjects = 10_000

// memories holds what the engine asks to have kept about each object between syncs.
type memories struct {
	once  sync.Once
	cache *lru.Cache[string, []byte]
}

func (m *memories) entries() *lru.Cache[string, []byte] {
	// New fails only for a size below 1.
	m.once.Do(func() { m.cache, _ = lru.New[string, []byte](rememberedObjects) })
	return m.cache
}

func (m *memories) get(key string) []byte {
	memory, _ := m.entries().Get(key)
	return memory
}

// set keeps a copy of memory, or forgets the object if memory is empty.
func (m *memories) set(key string, memory []byte) {
	if len(memory) == 0 {
		m.entries().Remove(key)
	} else {
		m.entries().Add(key, bytes.Clone(memory))
	}
}
