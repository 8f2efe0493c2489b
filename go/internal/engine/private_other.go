//go:build !unix

package engine

// isPrivate trusts the access list that a directory inherits from the user's profile.
func isPrivate(string) bool { return true }
