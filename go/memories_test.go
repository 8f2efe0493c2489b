package permadiff

import (
	"strconv"
	"testing"
)

func TestMemoriesOfObjectsThatAreNoLongerSyncedAgeOut(t *testing.T) {
	var kept memories
	large := make([]byte, generationBytes/4)
	for i := 0; i < 20; i++ {
		if i > 0 && kept.get("busy") == nil {
			t.Fatal("lost the memory of an object that is still synced")
		}
		kept.set("busy", []byte("memory"))
		kept.set(strconv.Itoa(i), large)
	}
	if kept.get("0") != nil || kept.get("19") == nil {
		t.Error("want the oldest memory gone and the newest kept")
	}
	if kept.set("busy", nil); kept.get("busy") != nil {
		t.Error("an empty memory did not clear the last one")
	}
}
