package permadiff

import (
	"strconv"
	"testing"
)

func TestMemoriesOfObjectsThatAreNoLongerSyncedAgeOut(t *testing.T) {
	var kept memories
	for i := 0; i <= rememberedObjects; i++ {
		if i > 0 && kept.get("busy") == nil {
			t.Fatal("lost the memory of an object that is still synced")
		}
		kept.set("busy", []byte("memory"))
		kept.set(strconv.Itoa(i), []byte("memory"))
	}
	if kept.get("0") != nil || kept.get(strconv.Itoa(rememberedObjects)) == nil {
		t.Error("want the oldest memory gone and the newest kept")
	}
	if kept.set("busy", nil); kept.get("busy") != nil {
		t.Error("an empty memory did not clear the last one")
	}
}
