<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <!-- One file that never rolls over, in the form that nifiapi_shim/live/log.py reads. -->
  <appender name="file" class="ch.qos.logback.core.FileAppender">
    <file>logs/nifi-app.log</file>
    <encoder>
      <charset>UTF-8</charset>
      <pattern>%date %level [%thread] %logger %msg%n</pattern>
    </encoder>
  </appender>

  <root level="INFO">
    <appender-ref ref="file"/>
  </root>

  <!-- These write a line per FlowFile, and NiFi's distribution quiets them too. -->
  <logger name="org.apache.nifi.processors" level="WARN"/>
  <logger name="org.apache.nifi.processors.standard.LogAttribute" level="INFO"/>
  <logger name="org.apache.nifi.processors.standard.LogMessage" level="INFO"/>
  <logger name="org.apache.nifi.controller.repository.StandardProcessSession" level="WARN"/>
  <logger name="py4j" level="WARN"/>

  <!-- These write a line per HTTP request. -->
  <logger name="org.apache.nifi.web.server.RequestLog" level="OFF"/>
  <logger name="org.apache.nifi.web.filter.RequestLogger" level="OFF"/>
  <logger name="org.apache.nifi.web.security" level="WARN"/>
  <logger name="org.apache.nifi.web.api.config.WebApplicationExceptionMapper" level="ERROR"/>
</configuration>
