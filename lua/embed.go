// Package lua carries the script that holds every counting algorithm.
package lua

import _ "embed" // for Script

// Script decides a batch of jobs. Its opening comment gives the calling convention and the stored format.
//
//go:embed limit.lua
var Script string
