<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="temper fuzz">
  <testsuite name="findings" tests="{{ length(findings) }}" failures="{{ failing }}" errors="0" skipped="{{ excused }}">
{% for finding in findings %}
    <testcase classname="{{ finding.target }}.{{ finding.sanitizer }}" name="{{ finding.signature }}">
{% if finding.status != "fixed" and finding.ticket != "" %}
      <skipped message="known: {{ finding.ticket }}"/>
{% else if finding.status != "fixed" %}
      <failure type="{{ finding.status }}" message="{{ finding.signature }}">{{ finding.replay }}

{{ finding.report }}</failure>
{% endif %}
    </testcase>
{% endfor %}
  </testsuite>
  <testsuite name="fuzzers" tests="{{ length(fuzzers) + length(problems) }}" failures="0" errors="{{ idle_fuzzers + length(problems) }}">
{% for fuzzer in fuzzers %}
{% if fuzzer.idle %}
    <testcase classname="fuzzers" name="{{ fuzzer.name }}"><error message="it executed nothing in its latest run"/></testcase>
{% else %}
    <testcase classname="fuzzers" name="{{ fuzzer.name }}" time="{{ fuzzer.seconds }}"/>
{% endif %}
{% endfor %}
{% for problem in problems %}
    <testcase classname="fuzzers" name="{{ problem }}"><error message="{{ problem }}"/></testcase>
{% endfor %}
  </testsuite>
</testsuites>
