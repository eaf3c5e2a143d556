// Fills the page from the facts that mpitrace has put into it.

const facts = JSON.parse(byId('facts').textContent);
const timeline = new Timeline(facts);
showHeader(facts);
showProblems(facts, timeline);
showWaits(facts.waits);
showStacks(facts.stacks);
showCircumstances(facts.run);
showTraffic(facts.traffic, facts.run.ranks);
