package rules

// An Explanation says what every rule makes of one request. It holds the request's values in clear.
type Explanation struct {
	Request CanonicalRequest `json:"request"`
	// Rules has an entry for each rule, in the order of [Set.Rules].
	Rules []RuleExplanation `json:"rules"`
}

// A CanonicalRequest is a request as rules see it.
type CanonicalRequest struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path"`
	// IP is the client's address by client_ip, or empty if there is none.
	IP string `json:"ip,omitempty"`
}

// An Outcome is what became of a rule.
type Outcome string

// The outcomes.
const (
	// Applies means that the request owes the rule one charge or more.
	Applies Outcome = "applies"
	// NoMatch means that a condition of match failed.
	NoMatch Outcome = "no_match"
	// Exempt means that unless held, or that the request is a CORS preflight without the rule's key.
	Exempt Outcome = "exempt"
	// Invalid means that the request is at fault, and gets 400.
	Invalid Outcome = "invalid"
	// Unjudged means that the rule cannot be judged, through no fault of the client.
	Unjudged Outcome = "unjudged"
)

// A RuleExplanation says what one rule makes of a request.
type RuleExplanation struct {
	Rule    *Rule   `json:"-"`
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// Charges is set when the rule [Applies].
	Charges []ChargeExplanation `json:"charges,omitempty"`
	// Overrides describes the overrides that hold or may hold, when the rule [Applies].
	Overrides []string `json:"overrides,omitempty"`
	// Reason is the exemption for [Exempt], and the fault for [Invalid] and [Unjudged].
	Reason string `json:"reason,omitempty"`
	// Failed is set for [NoMatch].
	Failed *FailedCondition `json:"failed,omitempty"`
}

// A ChargeExplanation is one charge in words.
type ChargeExplanation struct {
	// Key has the key's parts, with "" for a missing one.
	Key     []string `json:"key"`
	ID      string   `json:"id"`
	Missing bool     `json:"missing,omitempty"`
	// Limits is empty for an unlimited caller.
	Limits []string `json:"limits"`
	Cost   int64    `json:"cost"`
}

// A FailedCondition is why a rule did not match. Where match lists several
// choices, it comes from the one that came closest.
type FailedCondition struct {
	// Attribute and Condition are as in the rules file: "path" and "/login".
	Attribute string `json:"attribute"`
	Condition string `json:"condition"`
	// Seen has the attribute's values in the request. It is empty if there are none.
	Seen []string `json:"seen"`
	// NearMiss means that only this condition failed, and that either one on something
	// other than the method held, or the value seen is nearly the one wanted.
	NearMiss bool `json:"near_miss"`
}
