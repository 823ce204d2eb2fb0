// Puts together the planner's answers for one cluster, which are those of `explain --target`. See `_Sentences` in
// plan_data.py. A cause is a text and its file and line.

function explain(why, cluster) {
  if (!why.group) return { headline: why.headline, causes: why.causes };
  const [[headline]] = sentences(why.headlines, cluster);
  const causes = [...why.causes, ...sentences(why.findings, cluster)];
  return { headline, causes: [...new Map(causes.map((cause) => [cause.join(), cause])).values()] };
}

// Returns those of the numbered findings that are about a cluster, with their blanks filled in.
function sentences(numbers, cluster) {
  const position = plan.clusters.indexOf(cluster);
  const text = (part) => (Array.isArray(plan.parts[part]) ? plan.parts[part][position] : plan.parts[part]);
  return numbers
    .map((each) => plan.findings[each])
    .filter(([list, isInverted]) => plan.lists[list].includes(cluster.name) !== Boolean(isInverted))
    .map(([, , source, ...words]) => [words.map(text).join(""), text(source)]);
}
