//go:build unix

package engine

import (
	"os"
	"syscall"
)

// isPrivate tells whether only this user can write to a directory.
func isPrivate(directory string) bool {
	info, err := os.Lstat(directory)
	if err != nil {
		return false
	}
	stat, known := info.Sys().(*syscall.Stat_t)
	return known && int(stat.Uid) == os.Geteuid() && info.IsDir() && info.Mode().Perm()&0o022 == 0
}
