<?xml version="1.0" encoding="UTF-8"?>
<!-- The compiler and the class path, which tools/build_jar.py downloads. NiFi has these at run time. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>nifi-udf</groupId>
  <artifactId>jar-tools</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <build>
    <defaultGoal>dependency:copy</defaultGoal>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.6.1</version>
        <configuration>
          <markersDirectory>${outputDirectory}</markersDirectory>
          <artifactItems>
            <artifactItem><groupId>org.eclipse.jdt</groupId><artifactId>ecj</artifactId><version>3.43.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-api</artifactId><version>2.0.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-dbcp-service-api</artifactId><version>2.3.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-distributed-cache-client-service-api</artifactId><version>2.3.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-lookup-service-api</artifactId><version>2.3.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-record</artifactId><version>2.3.0</version></artifactItem>
            <artifactItem><groupId>org.apache.nifi</groupId><artifactId>nifi-record-serialization-service-api</artifactId><version>2.3.0</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-annotations</artifactId><version>2.18.3</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-core</artifactId><version>2.18.3</version></artifactItem>
            <artifactItem><groupId>com.fasterxml.jackson.core</groupId><artifactId>jackson-databind</artifactId><version>2.18.3</version></artifactItem>
          </artifactItems>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
