// Package sourcetest tests single packages against the stand-in servers, without starting the plugin.
package sourcetest
