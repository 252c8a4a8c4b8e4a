package view

// metricsRuleFamilies holds the families that metricsRules read.
var metricsRuleFamilies []string

// metricsRules returns the rules that read /metrics.
func metricsRules() []rule { return nil }
