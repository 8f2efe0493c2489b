package permadiff

import "sync"

// generationBytes bounds each of the two generations of memories.
const generationBytes = 8 << 20

// memories holds what the engine asks to have kept about each object between syncs.
//
// Nothing tells a Comparer that an object was deleted, so entries age out: when the current
// generation is full, it replaces the older one. A lost entry costs one dry run.
type memories struct {
	mu             sync.Mutex
	current, older map[string][]byte
	currentBytes   int
}

func (m *memories) get(key string) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if memory, found := m.current[key]; found {
		return memory
	}
	return m.older[key]
}

// set keeps a copy of memory, or forgets the object if memory is empty.
func (m *memories) set(key string, memory []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.older, key)
	if replaced, found := m.current[key]; found {
		m.currentBytes -= len(key) + len(replaced)
		delete(m.current, key)
	}
	if len(memory) == 0 {
		return
	}
	if m.current == nil || m.currentBytes >= generationBytes {
		m.older, m.current, m.currentBytes = m.current, map[string][]byte{}, 0
	}
	m.current[key] = append([]byte(nil), memory...)
	m.currentBytes += len(key) + len(memory)
}
