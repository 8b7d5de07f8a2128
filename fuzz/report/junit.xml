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
  <testsuite name="fuzzers" tests="{{ length(lanes) + length(problems) }}" failures="0" errors="{{ idle_lanes + length(problems) }}">
{% for lane in lanes %}
{% if lane.idle %}
    <testcase classname="fuzzers" name="{{ lane.name }}"><error message="it executed nothing in its latest run"/></testcase>
{% else %}
    <testcase classname="fuzzers" name="{{ lane.name }}" time="{{ lane.seconds }}"/>
{% endif %}
{% endfor %}
{% for problem in problems %}
    <testcase classname="fuzzers" name="{{ problem }}"><error message="{{ problem }}"/></testcase>
{% endfor %}
  </testsuite>
</testsuites>
