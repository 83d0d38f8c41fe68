package check

// GPUSettings is the configuration's gpu section.
type GPUSettings struct {
	Library  string
	Expected int
}
