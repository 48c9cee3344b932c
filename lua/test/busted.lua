-- Runs busted inside opsh, so that the tests see the shipped binary and its sanitizers.
require "busted.runner" { standalone = false }
