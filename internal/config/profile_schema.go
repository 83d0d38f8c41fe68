package config

// profileSchema describes one item of the "profiles" list.
func (c *Config) profileSchema() *schema {
	section := sectionSchema(c.profileKeys(&profile{})).requiring("name", "selector")
	section.AllOf = append(section.AllOf, whereSet("mode", &schema{Not: typeSchema(jsonNull)}))

	budget := c.budgetKeys()
	delete(budget, "poolLabel")
	section.Properties["budget"] = describedAs(section.Properties["budget"], intoSection(budget).orEmpty().schema())
	// An empty value adds nothing to the paths above the profile.
	disk := section.Properties["disk"].Properties
	disk["paths"] = describedAs(disk["paths"], c.diskKeys()["paths"].value.orEmpty().schema())
	allowPartialXidRules(section.Properties["gpu"])
	return section
}

func describedAs(described, s *schema) *schema {
	s.Description = described.Description
	return s
}

// allowPartialXidRules lets the rule for a code leave out its class, which may be set above the profile.
func allowPartialXidRules(gpu *schema) {
	for _, rules := range []*schema{gpu.Properties["xids"], gpu.Properties["sxids"]} {
		rules.name = "partialXidRules"
		for _, rule := range rules.PatternProperties {
			rule.Then.Required = nil
			rule.Then.AllOf = nil
		}
	}
}
